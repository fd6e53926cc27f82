"""Making reports, and reading them with other people's parsers."""

import copy
import csv
import io
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

from driving import ROOT, gpuvet

FORMATS = ["text", "html", "markdown", "junit", "csv", "prometheus", "json"]
# Not the one in results/, which is measured anew from time to time.
H200 = ROOT / "tests" / "formats" / "result-1-h200.json"
NO_GNUPLOT = {"PATH": "/nonexistent"}
HANGING_PAIR = [{"effect": "hang", "in": "peer-copy", "gpus": [0, 1]}]


def report(*arguments, form=None, **options):
    done = gpuvet("report", *arguments, *(["--format", form] if form else []), **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def real_result():
    return json.loads(H200.read_text())


def save(path, result, **changes):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(copy.copy(result) | changes, indent=2))
    return path


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def cases(text):
    """By class and name, the element that says how each ended. The counts must be right."""
    found = {}
    for suite in ElementTree.fromstring(text).iter("testsuite"):
        own = {(c.get("classname"), c.get("name")): c[0] for c in suite.iter("testcase")}
        tags = [ending.tag for ending in own.values()]
        counted = [len(tags), *map(tags.count, ("failure", "error", "skipped"))]
        assert counted == [int(suite.get(n)) for n in ("tests", "failures", "errors", "skipped")]
        found |= own
    return found


def failed_cases(text):
    return [name for name, ending in cases(text).items() if ending.tag in ("failure", "error")]


def series(text):
    """(name, labels, value) for each line; no series may stand twice."""
    found = []
    for line in text.splitlines():
        if not line.startswith("#"):
            name, labels, value = re.fullmatch(r"(\w+)\{(.*)\} (\S+)", line).groups()
            pairs = re.findall(r'(\w+)="((?:[^"\\]|\\["\\])*)"', labels)
            assert ",".join(f'{key}="{text}"' for key, text in pairs) == labels
            found.append((name, {k: re.sub(r"\\(.)", r"\1", v) for k, v in pairs}, float(value)))
    assert len({(name, *sorted(labels.items())) for name, labels, _ in found}) == len(found)
    return found


def values(text, name, /, **wanted):
    return [v for n, labels, v in series(text) if n == name and wanted.items() <= labels.items()]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements, self.texts = [], []
        self.plots = [
            ElementTree.fromstring(svg) for svg in re.findall(r"(?s)<svg.*?</svg>", source)
        ]
        self.feed(source)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def attributes(self, *names):
        return [own[name] for _, own in self.elements for name in names if name in own]


def words_in(plot):
    return [text.strip() for text in plot.itertext() if text.strip()]


def plot_data(path):
    return list(csv.reader(path.read_text().splitlines(), delimiter="\t"))
