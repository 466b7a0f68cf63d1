"""Records, images and arrays: TensorFlow's results for the fixtures, and damaged files."""

import gzip
import io
import json
import struct
import zlib
from pathlib import Path
from typing import Any

import graphjit as gj
import numpy as np
import pytest
from graphjit import data
from graphjit.io import Feature
from PIL import Image, ImageOps

FIXTURES = Path(__file__).parents[1] / "fixtures"
RECORDS = FIXTURES / "tfrecord/examples.tfrecord"
DTYPES = {"bytes": gj.string, "int64": gj.int64, "float": gj.float32}


def records_of(path: Path) -> list[bytes]:
    return [bytes(record) for record in data.tfrecords(path)]


def as_json(x: gj.Tensor) -> Any:
    return [text.hex() for text in x.tolist()] if x.dtype == gj.string else x.tolist()


def lists_of(schema: dict[str, str]) -> dict[str, Feature]:
    return {key: Feature((None,), DTYPES[kind]) for key, kind in schema.items()}


def expected_of(name: str) -> Any:
    return json.loads((FIXTURES / f"tfrecord/{name}.tfrecord.json").read_text())


@pytest.mark.parametrize("name", ["examples", "unpacked", "missing_and_empty"])
def test_examples(name: str) -> None:
    expected = expected_of(name)
    records = data.tfrecords(FIXTURES / f"tfrecord/{name}.tfrecord")
    rows = records.map(lambda record: gj.io.parse_example(record, lists_of(expected["schema"])))
    for record, row, wanted in zip(records, rows, expected["records"], strict=True):
        label = wanted.pop("scalar_label_default_minus_1", None)
        assert {key: as_json(values) for key, values in row.items()} == wanted
        scalar = {"label": Feature((), gj.int64, default=-1)}
        if label == "error":
            with pytest.raises(ValueError, match=r'"label" has \d values'):
                gj.io.parse_example(record, scalar)
        elif label is not None:
            assert gj.io.parse_example(record, scalar)["label"] == label


def test_sequence_examples() -> None:
    expected = expected_of("sequence")
    schema = {key: lists_of(part) for key, part in expected["schema"].items()}
    records = records_of(FIXTURES / "tfrecord/sequence.tfrecord")
    for record, wanted in zip(records, expected["records"], strict=True):
        context, lists = gj.io.parse_sequence_example(
            record, schema["context"], schema["feature_lists"]
        )
        assert {key: as_json(values) for key, values in context.items()} == wanted["context"]
        for key, steps in wanted["feature_lists"].items():
            padded = zip(lists[key].tolist(), lists[f"{key}.lengths"].tolist(), strict=True)
            assert [step[:length] for step, length in padded] == steps


def test_features_of_a_batch_and_of_other_dtypes() -> None:
    schema = {"label": Feature((), gj.uint8), "weights": Feature((3, 1), gj.float64)}
    parsed = gj.io.parse_example(records_of(RECORDS), schema)
    assert parsed["label"].tolist() == list(range(20))
    assert parsed["weights"].shape == (20, 3, 1)
    with pytest.raises(ValueError, match='"n" has a value that does not fit int8'):
        gj.io.parse_example(gj.io.serialize_example({"n": 200}), {"n": Feature((), gj.int8)})


def test_a_missing_feature_raises_only_if_it_is_used() -> None:
    def parse(record: gj.Tensor) -> Any:
        schema = {"label": Feature((), gj.int64), "image": Feature((), gj.string)}
        example = gj.io.parse_example(record, schema)
        return gj.io.decode_image(example["image"]), example["label"]

    records = data.tfrecords(RECORDS).skip(1)
    assert next(iter(records.map(lambda record: parse(record)[1]))) == 1
    offset = 16 + len(records_of(RECORDS)[0])
    message = (
        rf'py:\d+: .*"image" is missing.*"label".*examples.tfrecord, record 1, offset {offset}'
    )
    with pytest.raises(ValueError, match=message):
        next(iter(records.map(parse)))


def test_compression_is_recognised(tmp_path: Path) -> None:
    records = records_of(RECORDS)
    for suffix in ("gz", "zlib"):
        joined = tmp_path / suffix
        joined.write_bytes(Path(f"{RECORDS}.{suffix}").read_bytes() * 2)
        assert records_of(joined) == records * 2
    assert records_of(FIXTURES / "tfrecord/empty.tfrecord.gz") == []
    # This length is written as the bytes that start a zlib stream.
    with gj.io.TFRecordWriter(tmp_path / "plain") as writer:
        writer.write(bytes(40_056))
    assert records_of(tmp_path / "plain") == [bytes(40_056)]


def test_the_writer_writes_what_tensorflow_does(tmp_path: Path) -> None:
    unpackers: dict[str | None, Any] = {
        None: bytes,
        "gzip": gzip.decompress,
        "zlib": zlib.decompress,
    }
    for compression, unpack in unpackers.items():
        with gj.io.TFRecordWriter(tmp_path / "out", compression) as writer:
            for record in records_of(RECORDS):
                row = gj.io.parse_example(record, lists_of(expected_of("examples")["schema"]))
                writer.write(gj.io.serialize_example(row))
        assert unpack((tmp_path / "out").read_bytes()) == RECORDS.read_bytes()


def test_any_flipped_bit_loses_one_record_and_keeps_labels_aligned(tmp_path: Path) -> None:
    records, path = records_of(RECORDS), tmp_path / "flipped"
    start = sum(16 + len(record) for record in records[:2])
    for position in range(start, start + 16 + len(records[2])):
        damaged = bytearray(RECORDS.read_bytes())
        damaged[position] ^= 1 << position % 8
        path.write_bytes(damaged)
        iterator = iter(data.tfrecords(path).zip(data.range(20)).skip_errors())
        assert [(bytes(record), int(i)) for record, i in iterator] == [
            (record, i) for i, record in enumerate(records) if i != 2
        ]
        stats = iterator.stats()
        assert stats.skipped == 1
        assert stats.errors[0].startswith(f"{path}, record 2, offset {start}: the checksum")


@pytest.mark.parametrize("suffix", ["", ".gz", ".zlib"])
def test_any_cut_is_an_error(tmp_path: Path, suffix: str) -> None:
    whole, path = Path(f"{RECORDS}{suffix}").read_bytes(), tmp_path / "cut"
    boundaries = set() if suffix else set(np.cumsum([16 + len(r) for r in records_of(RECORDS)]))
    for length in [*range(1, 130), *range(len(whole) - 20, len(whole))]:
        path.write_bytes(whole[:length])
        if length not in boundaries:
            with pytest.raises(ValueError, match=r"cut, record \d+, offset \d+: .*cut short"):
                records_of(path)


def test_limits_and_missing_files(tmp_path: Path) -> None:
    lengths = [len(record) for record in records_of(RECORDS)]
    short = data.tfrecords(RECORDS, max_bytes=90)
    with pytest.raises(ValueError, match="more than max_bytes, which is 90"):
        list(short)
    assert len(list(iter(short.skip_errors()))) == sum(length <= 90 for length in lengths) > 0
    with pytest.raises(ValueError, match="larger than max_bytes"):
        gj.io.read_file(RECORDS, max_bytes=90)
    with pytest.raises(ValueError, match="37 x 45 pixels, more than max_pixels"):
        gj.io.decode_image(gj.io.read_file(FIXTURES / "images/rgb.png"), max_pixels=1000)
    with pytest.raises(FileNotFoundError, match=r"no file matches .*\*\.png"):
        data.files(tmp_path / "*.png")
    with pytest.raises(FileNotFoundError, match="absent: no such file"):
        list(data.tfrecords([RECORDS, tmp_path / "absent"]))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("images/*g")), ids=lambda path: path.name)
def test_images(path: Path) -> None:
    expected, encoded = np.load(f"{path}.npz"), path.read_bytes()
    accurate = expected.get("decoded_accurate", expected["decoded"])
    np.testing.assert_array_equal(gj.io.decode_image(encoded, channels=3), accurate)
    if path.suffix == ".png":
        np.testing.assert_array_equal(gj.io.decode_image(encoded), expected["decoded_native"])
    if "decoded_uint16" in expected:
        wide = gj.io.decode_image(encoded, 3, dtype=gj.uint16)
        np.testing.assert_array_equal(wide, expected["decoded_uint16"])
    luma = accurate @ [0.299, 0.587, 0.114]
    assert np.abs(gj.io.decode_image(encoded, 1).numpy()[..., 0] - luma).mean() < 1
    for key, size in [("64x64", (64, 64)), ("7x5", (7, 5)), ("7x5_antialias", (7, 5))]:
        resized = gj.image.resize(expected["decoded"], size, antialias="antialias" in key)
        np.testing.assert_allclose(resized, expected[f"resize_{key}"], atol=1e-3)


def png_of(width: int, channels: int, rows: np.ndarray) -> bytes:
    """`rows` are as they are stored: a filter's number, and then differences."""

    def chunk(kind: bytes, body: bytes) -> bytes:
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = struct.pack(">IIBBBBB", width, len(rows), 8, 2 if channels == 3 else 6, 0, 0, 0)
    stream = zlib.compress(rows.tobytes())
    chunks = [(b"IHDR", header), (b"IDAT", stream[:9]), (b"IDAT", stream[9:]), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*each) for each in chunks)


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("width", [1, 2, 37])
def test_every_png_filter(width: int, channels: int) -> None:
    rng = np.random.default_rng(width)
    # Small differences make ties between the neighbours.
    rows = rng.choice([0, 1, 2, 128, 255], (60, 1 + width * channels)).astype(np.uint8)
    rows[:, 0] = rng.integers(5, size=60)
    encoded = png_of(width, channels, rows)
    np.testing.assert_array_equal(gj.io.decode_image(encoded), Image.open(io.BytesIO(encoded)))

    flipped = encoded[:60] + bytes([encoded[60] ^ 1]) + encoded[61:]
    too_short = png_of(width, channels, rows[:, :-1])
    rows[30, 0] = 5
    for damaged in flipped, too_short, png_of(width, channels, rows):
        with pytest.raises(ValueError, match="the PNG image is damaged"):
            gj.io.decode_image(damaged)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_exif_orientations(kind: str) -> None:
    for orientation in range(1, 9):
        exif, encoded = Image.Exif(), io.BytesIO()
        exif[0x0112] = orientation
        Image.open(FIXTURES / "images/rgb.png").save(encoded, kind, exif=exif)
        turned = gj.io.decode_image(encoded.getvalue(), exif_rotate=True)
        np.testing.assert_array_equal(
            turned, np.asarray(ImageOps.exif_transpose(Image.open(encoded)))
        )


def test_a_jpeg_at_reduced_scale() -> None:
    encoded = gj.io.read_file(FIXTURES / "images/baseline_420.jpg")
    half = gj.io.decode_image(encoded, ratio=2)
    assert half.shape == (19, 23, 3)
    assert abs(gj.mean(half) - gj.mean(gj.io.decode_image(encoded))) < 5


@pytest.mark.parametrize("name", ["rgb.png", "baseline_420.jpg"])
def test_a_cut_image_is_an_error_that_names_its_file(tmp_path: Path, name: str) -> None:
    whole = (FIXTURES / "images" / name).read_bytes()
    lengths = [0, 1, 9, 40, 700, len(whole) - 13, len(whole) - 2, len(whole)]
    for length in lengths:
        (tmp_path / f"{length}.img").write_bytes(whole[:length])
    files = data.from_tensor_slices(([tmp_path / f"{n}.img" for n in lengths], lengths))
    images = files.map(lambda file, n: (gj.io.decode_image(gj.io.read_file(file)), n))
    iterator = iter(images.skip_errors())
    assert [int(n) for _, n in iterator] == [len(whole)]
    for length, error in zip(lengths[:-1], iterator.stats().errors, strict=True):
        assert f"decode_image: {tmp_path}/{length}.img: the " in error


def test_crops_and_flips() -> None:
    image, rng = np.arange(20).reshape(4, 5, 1), gj.random.Generator(0)
    np.testing.assert_array_equal(gj.image.crop(image, 1, 2, (2, 3)), image[1:3, 2:])
    np.testing.assert_array_equal(gj.image.center_crop(image, (2, 2)), image[1:3, 1:3])
    np.testing.assert_array_equal(gj.image.flip_left_right(image), image[:, ::-1])
    np.testing.assert_array_equal(gj.image.flip_up_down(image), image[::-1])
    many = np.stack([image] * 64)
    for augmented, corners in [
        (gj.image.random_crop(many, (3, 4), rng), {0, 1, 5, 6}),
        (gj.image.random_flip_left_right(many, rng), {0, 4}),
        (gj.image.random_flip_up_down(many, rng), {0, 15}),
    ]:
        assert set(augmented[:, 0, 0, 0].tolist()) == corners
    with pytest.raises(ValueError, match="cannot cut 5 x 5 pixels from 4 x 5"):
        gj.image.center_crop(image, (5, 5))


@pytest.mark.parametrize("dtype", ["?", "i1", "<u2", ">i4", "<f2", ">f8"])
def test_npy(tmp_path: Path, dtype: str) -> None:
    path, matrix = tmp_path / "x.npy", np.arange(6).reshape(2, 3).astype(dtype)
    for array in (matrix[0, 1], matrix[:0], matrix.T, matrix):
        np.save(path, array)
        np.testing.assert_array_equal(gj.io.read_npy(path), array)
    whole = path.read_bytes()
    edits = (b"(2, ", b"(-2,"), (b"False", b"false"), (b"fortran", b"Fortran")
    for damaged in whole[:-1], whole + b"0", whole[:50], *(whole.replace(*e) for e in edits):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="cannot read"):
            gj.io.read_npy(path)


def test_a_jpeg_cannot_repeat_a_scan_without_end() -> None:
    encoded = io.BytesIO()
    Image.new("L", (8, 8)).save(encoded, "JPEG", progressive=True)
    start, first, *_ = encoded.getvalue().split(b"\xff\xda")
    # With all bits of the mean in the scan, its repetitions are consistent.
    scan = b"\xff\xda" + first[:7] + b"\0" + first[8:].split(b"\xff\xc4")[0]
    assert gj.io.decode_image(start + 500 * scan + b"\xff\xd9").shape == (8, 8, 1)
    with pytest.raises(ValueError, match="over 500 scans"):
        gj.io.decode_image(start + 501 * scan + b"\xff\xd9")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_text_lines(tmp_path: Path, encoding: str) -> None:
    lines = ["first", "", "caf\u00e9", "x" * 200_000, "last"]
    packers: dict[str, Any] = {"\n": bytes, "\r\n": gzip.compress, "\r": bytes}
    for end, pack in packers.items():
        (tmp_path / "text").write_bytes(pack(end.join(lines).encode(encoding)))
        assert [bytes(line).decode() for line in data.text_lines(tmp_path / "text")] == lines


@pytest.mark.parametrize("dtype", DTYPES.values())
def test_an_empty_list_parses_as_any_type(dtype: Any) -> None:
    record = gj.io.serialize_example({"a": []})
    assert gj.io.parse_example(record, {"a": Feature(None, dtype)})["a"].shape == (0,)


@pytest.mark.parametrize("value", [1e300, [[-1e300]], np.array([1e300]), np.uint64(2**63)])
def test_a_record_refuses_a_number_that_is_too_large(value: Any) -> None:
    with pytest.raises(ValueError, match="too large for a record"):
        gj.io.serialize_example({"infinite": [np.inf], "x": value})
