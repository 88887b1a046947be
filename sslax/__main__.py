"""`python -m sslax` is the `sslax` command."""

from sslax.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
