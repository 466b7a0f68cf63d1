"""Tables as people save them give the result of a clean file, or an error that names the cause."""

import math
from pathlib import Path
from typing import Any

import graphjit as gj
import pytest

CLEAN = 'name,price,count,ok\n"caf\u00e9, ""au""\nlait",1234.5,3,true\ntea,0.25,-4,FALSE\n'
ROWS = [
    {"name": 'caf\u00e9, "au"\nlait'.encode(), "price": 1234.5, "count": 3, "ok": True},
    {"name": b"tea", "price": 0.25, "count": -4, "ok": False},
]
EUROPEAN = 'name;price;count;ok\n"caf\u00e9, ""au""\nlait";1.234,5;3;true\ntea;0,25;-4;FALSE\n'


def read(folder: Path, text: str | bytes, **options: Any) -> list[dict[str, Any]]:
    path = folder / "table.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return [{key: x.item() for key, x in row.items()} for row in gj.data.csv(path, **options)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("1234.5", '"1,234.50"'),
        CLEAN.replace("\ntea", "\n\n,,,\ntea") + "\n \n",
        CLEAN.replace("ok\n", "ok,\n").replace("true", "true,").replace("FALSE", "FALSE,"),
        "Prices, as of May\n\n" + CLEAN,
        "Prices,,,\n,,,\n" + CLEAN,
        EUROPEAN,
        "sep=;\n" + EUROPEAN,
        "Prices\n" + EUROPEAN.replace(";", "\t"),
        EUROPEAN.replace(";", " | "),
    ],
)
def test_spellings_of_one_table(tmp_path: Path, text: str | bytes) -> None:
    assert read(tmp_path, text) == ROWS


@pytest.mark.parametrize(
    ("text", "cause", "options", "first"),
    [
        ("a;b\nx;1,234\n", 'line 2: "1,234".*pass `decimal`', {"decimal": "."}, 1234),
        ("a;b\nx;1.250\n", 'line 2: "1.250".*pass `decimal`', {"decimal": "."}, 1.25),
        ("a;b\nx;1,5\ny;1.5\n", "another decimal mark", {"types": {"b": str}}, b"1,5"),
        ("x,2\ny,3\n", "the header looks like data", {"names": ["a", "b"]}, 2),
        ("a,x;b\n1,2;3\n", "could be the delimiter", {"delimiter": ";"}, 3),
        (b"a,b\nx,\xe9\n", "line 2: .*not UTF-8", {"encoding": "cp1252"}, "\u00e9".encode()),
        ("b\n1\n2\n3\n4\n5 kg\n", 'line 6: "5 kg"', {"types": {"b": gj.string}}, b"1"),
        ("b\n1\n(2)\n3\n", r'line 3: "\(2\)"', {"types": {"b": gj.string}}, b"1"),
        ("a,b\nx,1\nTotal,1\n", "line 3: .*looks like a total", {"skip_lines": 0}, 1),
        ("a,a\n1,2\n", 'two columns are named "a"', {"names": ["a", "b"], "skip_lines": 1}, 2),
    ],
)
def test_ambiguity_is_an_error_that_an_option_settles(
    tmp_path: Path, text: str | bytes, cause: str, options: dict[str, Any], first: object
) -> None:
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, text)
    assert read(tmp_path, text, **options)[0]["b"] == first


def test_types(tmp_path: Path) -> None:
    first, second = read(tmp_path, "zip,id,gap\n01234,9007199254740993,16777217\n99999,1,NA\n")
    assert first == {"zip": b"01234", "id": 9007199254740993, "gap": 16777217}
    assert math.isnan(second["gap"])
    assert read(tmp_path, "key,time,x\n16777217.0,-1700000000.25,0.1\n") == [
        {"key": 16777217, "time": -1700000000.25, "x": gj.asarray(0.1, gj.float32).item()}
    ]
    assert read(tmp_path, "time,large\n1.700000001e9,1e300\n") == [
        {"time": 1700000001, "large": 1e300}
    ]


@pytest.mark.parametrize(
    ("text", "names", "count"),
    [
        ("text,label,,\nhi,pos,,\nfine,pos,,\nbad,neg,check,\nok,pos,,", "text label column_2", 4),
        ("x,y,,\n1,2,,\n3,4,,", "x y", 2),
        ("x,,\n1,,\n3,,", "x", 2),
        ("People\nname,city\nAl,Rome\nBo,Oslo", "name city", 2),
        ("People,,\nname,city,job\nAl,Rome,cook", "name city job", 1),
        ("People,\n,\nname,city\nAl,Rome", "name city", 1),
        ("People,\nname,age\nAl,3", "name age", 1),
        ("People\nname, age\nAl, 3\nBo, 4", "name age", 2),
        ("# by me, today\nname,age\nAl,3", "name age", 1),
        ('text\na\n""\n\nb\n""', "text", 4),
        ('a,b\n1,2\n""\n3,4', "a b", 2),
    ],
)
def test_the_header_is_found(tmp_path: Path, text: str, names: str, count: int) -> None:
    rows = read(tmp_path, text)
    assert (list(rows[0]), len(rows)) == (names.split(), count)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("name,\nAl,x\nBo,y", {"skip_lines": 0}),
        ("# of rooms,city\nfew,Rome\nmany,Oslo", {"skip_lines": 0}),
        ("text,label,,,\nhi,pos,,,\nbad,neg,a,b,c\nok,pos,,,", {"skip_lines": 0}),
        ("text\nhello, world\ngood, bye\nfoo, bar", {"delimiter": "\t"}),
    ],
)
def test_a_title_that_could_be_the_header(
    tmp_path: Path, text: str, options: dict[str, Any]
) -> None:
    with pytest.raises(ValueError, match=f"line 1: this may be a title.*`{next(iter(options))}`"):
        read(tmp_path, text)
    assert len(read(tmp_path, text, **options)) == text.count("\n")


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("a,b\n9007199254740993,1\n,2", [b"9007199254740993", 1]),
        ("a,b\n192.168.100.200,1.250", [b"192.168.100.200", 1.25]),
        ("a;b\n192.168.100.200;1.200.300", [b"192.168.100.200", 1200300]),
        ("a,b\n1.200.300,1", [b"1.200.300", 1]),
        ('a,b\n1.200.300,"0,5"', [1200300, 0.5]),
        ("a,b\n1e-60,0.0", [1e-60, 0]),
    ],
)
def test_values_are_kept(tmp_path: Path, text: str, first: list[object]) -> None:
    assert list(read(tmp_path, text)[0].values()) == first


def test_damage(tmp_path: Path) -> None:
    with pytest.raises(ValueError, match="line 2: there is a zero byte"):
        read(tmp_path, "a,b\n1,x\0\n")
    with pytest.raises(ValueError, match="line 3: a quote is opened and never closed"):
        read(tmp_path, 'a,b\n1,2\n3,"4\n5,6\n')
    with pytest.raises(ValueError, match=r"table\.csv, line 3, offset 8: the row has 1 fields"):
        read(tmp_path, "a,b\n1,2\n3\n4,x\n5,6\n7,y\n")
    rows = gj.data.csv(tmp_path / "table.csv", {"b": gj.int32}).skip_errors()
    assert [int(row["a"]) for row in rows] == [1, 5]
