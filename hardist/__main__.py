"""The command `hardist`, and `python -m hardist`."""

import sys


def main() -> None:
    try:
        from hardist import cli
    except KeyboardInterrupt:  # It came before the command line could listen for it.
        sys.exit(130)
    cli.main()


if __name__ == "__main__":
    main()
