"""Users' text, made safe to print."""

import re

# Control characters other than tab and line feed, and those that reverse the direction of writing.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """With whatever a terminal would obey spelt out, as JSON spells it."""
    return _CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)
