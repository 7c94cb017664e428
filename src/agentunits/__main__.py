"""The `agentunits` program."""

import gc
import sys


def main() -> None:
    # Most of a command's time is imports, and collecting their objects, while loading and at exit, frees nothing.
    gc.disable()
    from agentunits.cli import main as cli

    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    try:
        sys.exit(cli.run())
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
