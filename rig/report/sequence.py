"""The steps of a finding as a sequence diagram."""

from collections.abc import Sequence

from rig.qualify.record.history import Step


def resources(steps: Sequence[Step]) -> list[str]:
    return list(dict.fromkeys(step.resource for step in steps if step.resource))


def label(step: Step) -> str:
    return step.text.partition(".")[2] + (f" x{step.count}" if step.count > 1 else "")


def as_text(steps: Sequence[Step]) -> list[str]:
    """A double arrow is a lasting effect."""
    width = max((len(label(step)) for step in steps if step.resource), default=0) + 2
    lines = []
    for step in steps:
        if step.resource:
            shaft = "=" if step.lasting else "-"
            arrow = f"{shaft * 2} {label(step)} ".ljust(width + 4, shaft)
            lines.append(f"{step.at:8.3f} s  process {step.process} {arrow}> {step.resource}")
        else:
            lines.append(f"{step.at:8.3f} s  *** {step.text}")
    return lines
