"""One paragraph of a report's opening."""

from dataclasses import dataclass, field

from bayessim.report.exports import Table


@dataclass(frozen=True)
class Statement:
    text: str
    items: list[str] = field(default_factory=list)  # a list under the text
    heading: str = ""  # the question that it answers
    is_alarm: bool = False
    table: Table | None = None  # under the text

    def __str__(self) -> str:
        return " ".join([self.text, *self.items])
