"""A real terminal in a box."""

from rig.box import until


class Tmux:
    def __init__(self, box, command, name="t", columns=100, rows=30):
        self.box, self.name = box, name
        box.run(
            "tmux", "-u", "new-session", "-d", "-s", name, "-x", columns, "-y", rows, f"{command}; exec bash --norc"
        )

    def __call__(self, verb, *arguments):
        return self.box.run("tmux", verb, "-t", self.name, *arguments).stdout

    def keys(self, *keys):
        self("send-keys", *keys)

    def screen(self, *options):
        return self("capture-pane", "-p", *options)

    def shows(self, text, *options):
        return until(lambda: text in (now := self.screen(*options)) and now, 60)
