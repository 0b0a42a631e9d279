"""`python -m boostcore` is the `boostcore` command."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
