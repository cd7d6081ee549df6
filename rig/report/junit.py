"""JUnit XML: a case for the claim, one for each fault by name, and a skip for each gap."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rig.oracle import printable
from rig.qualify.record.result import Result
from rig.report.tally import counts, tally_by
from rig.verdict import Verdict

# INCONCLUSIVE is an error and not a skip, which a dashboard would show as green.
_OUTCOMES = {Verdict.PASS: "", Verdict.FAIL: "failure", Verdict.INCONCLUSIVE: "error"}


def as_junit(result: Result) -> bytes:
    setup = result.setup
    root = Element("testsuites")
    name = printable(f"rig.{setup.workload}.{setup.store}")
    suite = SubElement(root, "testsuite", name=name, time=f"{result.duration:.3f}")
    properties = SubElement(suite, "properties")
    for key, value in {"subject": setup.subject, "seed": setup.seed, **result.versions}.items():
        SubElement(properties, "property", name=printable(key), value=printable(str(value)))

    def case(title: str, outcome: str, message: str, detail: str = "") -> Element:
        element = SubElement(suite, "testcase", classname=name, name=printable(title))
        if outcome:
            SubElement(element, outcome, message=printable(message)).text = printable(detail)
        return element

    claim = case(f"keeps {result.claimed}", _OUTCOMES[result.verdict], result.reason, str(result))
    claim.set("time", f"{result.duration:.3f}")
    for fault, tally in tally_by(result.faults, lambda fault: fault.name).items():
        proofs = "\n".join(miss.proof for miss in tally.faults if not counts(miss))
        message = f"Only {tally} fired with data at risk."
        case(f"{fault} fires", "" if tally.whole else "error", message, proofs)
    for finding in result.findings[1:]:
        outcome = "skipped" if finding.allowed else "failure"
        title = (
            f"no {' or '.join(finding.kinds)} after {', '.join(finding.faults[-1:]) or 'no fault'}"
        )
        case(title, outcome, finding.text, "\n".join([*finding.rows, *finding.errors]))
    for gap in result.uncovered:
        case(gap.what, "skipped", gap.why)

    paths = {"tests": "", "failures": "/failure", "errors": "/error", "skipped": "/skipped"}
    for attribute, path in paths.items():
        suite.set(attribute, str(len(suite.findall(f"testcase{path}"))))
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"
