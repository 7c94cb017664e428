"""A software team of thirteen: seven A roles and six C roles."""

A_ROLES = {"architect": 5, "lead": 5, "builder-1": 10, "builder-2": 10, "ops": 15, "product": 15, "engineering": 15}
C_ROLES = {"librarian": 30, "k8s-ops": 10, "reviewer": 10, "security": 10, "db-health": 60, "triage": 15}
ROLES = A_ROLES | C_ROLES


def fleet(box, *, settings="", defaults="", every=None):
    """Write the team's commands, and return its fleet file. `every` maps a mode to an interval for all its roles."""
    text = f'[fleet]\ntimezone = "UTC"\n{settings}\n[defaults]\nallowed_tools = ["Read"]\n{defaults}\n'
    for name, minutes in ROLES.items():
        mode = "A" if name in A_ROLES else "C"
        box.command(name, f"SAY All is well with {name}.")
        interval = (every or {}).get(mode, f"{minutes}m")
        text += f'\n[roles.{name}]\nmode = "{mode}"\nevery = "{interval}"\nprompt = "/{name}"\n'
    return text
