"""The command line. Commands import what they need when called, so that `--help` is quick."""

from bayessim.cli.app import main

__all__ = ["main"]
