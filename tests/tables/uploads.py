"""Files built in memory, and short ways to read them."""

import io
import zipfile
from xml.sax.saxutils import escape

import pyarrow as pa
import pytest
from pyarrow import parquet

from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.schemas.datasets import ReadOptions
from locallogit.tables.reading import read_table
from locallogit.tables.summary import records

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
PACKAGE = "http://schemas.openxmlformats.org/package/2006/relationships"


def read(data, *, limits=None, filename=None, content_type=None, expected=None, trained=None, **options):
    data = data.encode() if isinstance(data, str) else data
    hints = {"filename": filename, "content_type": content_type, "expected": expected, "trained": trained}
    return read_table(data, ReadOptions(**options), Limits(**limits or {}), **hints)


def refusal(data, **options):
    with pytest.raises(Refusal) as caught:
        read(data, **options)
    return caught.value


def cells(table):
    rows = records(table, 0, table.rows)
    return {name: [row[name] for row in rows] for name in table.columns}


def codes(table):
    return [warning.code for warning in table.warnings]


def parquet_file(columns, **options):
    sink = io.BytesIO()
    parquet.write_table(pa.table(columns), sink, **options)
    return sink.getvalue()


def sheet_xml(rows, after=""):
    """A cell is a value, None, or the XML that follows its reference."""

    def cell(reference, value):
        if isinstance(value, bytes):
            return f'<c r="{reference}" {value.decode()}</c>'
        if isinstance(value, str):
            return f'<c r="{reference}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        if isinstance(value, bool):
            return f'<c r="{reference}" t="b"><v>{value:d}</v></c>'
        return "" if value is None else f'<c r="{reference}"><v>{value!r}</v></c>'

    lines = (
        f'<row r="{line}">{"".join(cell(f"{chr(65 + n)}{line}", value) for n, value in enumerate(row))}</row>'
        for line, row in enumerate(rows, 1)
    )
    return f"<sheetData>{''.join(lines)}</sheetData>{after}"


def workbook(shared=(), settings="", own_format="0", **sheets):
    """Each sheet is its rows or its XML. Style 1 is a date, style 2 a percentage, and style 3 `own_format`."""
    numbered = list(enumerate(sheets, 1))
    listed = "".join(f'<sheet name="{name}" sheetId="{n}" r:id="r{n}"/>' for n, name in numbered)
    related = "".join(
        f'<Relationship Id="r{n}" Type="{RELATIONS}/worksheet" Target="worksheets/{n}.xml"/>' for n, _ in numbered
    )
    root = f'<Relationship Id="r" Type="{RELATIONS}/officeDocument" Target="xl/workbook.xml"/>'
    used = "".join(f'<xf numFmtId="{id}"/>' for id in (0, 14, 9, 164))
    styles = f'<numFmts><numFmt numFmtId="164" formatCode="{own_format}"/></numFmts><cellXfs>{used}</cellXfs>'
    contents = f"<sheets>{listed}</sheets>{settings}"
    parts = {
        "_rels/.rels": f'<Relationships xmlns="{PACKAGE}">{root}</Relationships>',
        "xl/workbook.xml": f'<workbook xmlns="{MAIN}" xmlns:r="{RELATIONS}">{contents}</workbook>',
        "xl/_rels/workbook.xml.rels": f'<Relationships xmlns="{PACKAGE}">{related}</Relationships>',
        "xl/styles.xml": f'<styleSheet xmlns="{MAIN}">{styles}</styleSheet>',
        "xl/sharedStrings.xml": f'<sst xmlns="{MAIN}">{"".join(f"<si><t>{text}</t></si>" for text in shared)}</sst>',
    }
    for n, name in numbered:
        body = sheets[name] if isinstance(sheets[name], str) else sheet_xml(sheets[name])
        parts[f"xl/worksheets/{n}.xml"] = f'<worksheet xmlns="{MAIN}">{body}</worksheet>'
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return sink.getvalue()


def with_stray_cell(reference, names=("age", "bmi")):
    """A table of 50 rows and 26 columns, and one value far from it."""
    names = [*names, *(f"x{n}" for n in range(26 - len(names)))]
    table = sheet_xml([names, *([20 + row] * 26 for row in range(50))])
    return workbook(data=table.replace("</sheetData>", f'<row><c r="{reference}"><v>7</v></c></row></sheetData>'))
