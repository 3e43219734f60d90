"""`bayessim check`."""

from bayessim.cli import options
from bayessim.cli.output import working


def check(config: options.Config) -> None:
    """Validate a config and show the plan, without running it."""
    from bayessim.config import load_study
    from bayessim.report.outline import outline

    with working(config.stem):
        study = load_study(config)
    print(f"{config} is valid.\n\n{outline(study)}")
