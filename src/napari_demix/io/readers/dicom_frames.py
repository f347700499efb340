"""The frames that DICOM files hold, from their headers alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydicom
from pydicom.datadict import tag_for_keyword
from pydicom.pixels import iter_pixels
from pydicom.valuerep import DA, DT, TM

from napari_demix.errors import InputError
from napari_demix.io.damage import reading, require_stored, truncated

# What is kept of a frame, and the fields that may hold it in classic and in enhanced files.
_FIELDS = {
    "position": ["ImagePositionPatient"],
    "orientation": ["ImageOrientationPatient"],
    "spacing": ["PixelSpacing", "ImagerPixelSpacing"],
    "thickness": ["SpacingBetweenSlices", "SliceThickness"],
    "slope": ["RescaleSlope"],
    "intercept": ["RescaleIntercept"],
    "series": ["SeriesInstanceUID"],
    "study": ["StudyInstanceUID"],
    "instance": ["SOPInstanceUID"],
    "series_number": ["SeriesNumber"],
    "description": ["SeriesDescription", "ProtocolName"],
    "type": ["FrameType", "ImageType"],
    "echo": ["EffectiveEchoTime", "EchoTime"],
    "repetition": ["RepetitionTime"],
    "flip": ["FlipAngle"],
    "moment": ["FrameAcquisitionDateTime", "AcquisitionDateTime"],
    "date": ["AcquisitionDate"],
    "time": ["AcquisitionTime"],
    "trigger": ["TriggerTime", "NominalCardiacTriggerDelayTime"],
    "frame_time": ["FrameTime"],
    "phase": ["TemporalPositionIndex", "TemporalPositionIdentifier"],
    "acquisition": ["AcquisitionNumber"],
    "number": ["InstanceNumber"],
}
_TAGS = {name: [tag_for_keyword(word) for word in words] for name, words in _FIELDS.items()}
_PIXELS = [tag_for_keyword(f"{kind}PixelData") for kind in ("", "Float", "DoubleFloat")]


@dataclass(frozen=True)
class Frame:
    """One plane of one file."""

    path: Path
    index: int
    shape: tuple[int, ...]
    dtype: str
    fields: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.fields.get(name)

    @property
    def acquired(self) -> float | None:
        """Seconds on the scanner's clock."""
        if self["moment"]:
            day = clock = DT(self["moment"])
        elif self["time"]:
            day, clock = DA(self["date"] or "00010101"), TM(self["time"])
        else:
            return None
        minutes = (day.toordinal() * 24 + clock.hour) * 60 + clock.minute
        return 60 * minutes + clock.second + clock.microsecond / 1e6

    @property
    def triggered(self) -> float | None:
        """Seconds since the series began."""
        if self["trigger"] is not None:
            return self["trigger"] / 1e3
        return self["frame_time"] and self.index * self["frame_time"] / 1e3


def frames_of(paths: list[Path]) -> list[Frame]:
    """Every frame of the files. Reports and other files that are no images have none."""
    frames: list[Frame] = []
    # Scanners break the rules for identifiers so often that each file would warn.
    with pydicom.config.disable_value_validation():
        for path in paths:
            with reading(path):
                frames += _frames(path)
    return frames


def pixels_of(path: Path, indices: list[int]) -> Iterator[Any]:
    """The stored values of some of a file's frames."""
    return iter_pixels(pydicom.dcmread(path), indices=indices)


def _frames(path: Path) -> Iterator[Frame]:
    header = pydicom.dcmread(path, defer_size=4096)
    pixels = next(
        (header.get_item(tag, keep_deferred=True) for tag in _PIXELS if tag in header), None
    )
    if pixels is None:
        kind = header.file_meta.get("MediaStorageSOPClassUID")
        if len(header) and kind and "Image Storage" not in kind.name:
            return
        raise InputError(f"{path} is truncated: it has no pixels.")
    count, samples = int(header.get("NumberOfFrames") or 1), header.get("SamplesPerPixel", 1)
    shape = (header.Rows, header.Columns, samples)[: 2 + (samples > 1)]
    letter = "f" if pixels.tag != _PIXELS[0] else "i" if header.PixelRepresentation else "u"
    needed = count * header.Rows * header.Columns * header.BitsAllocated // 8
    syntax, size = header.file_meta.TransferSyntaxUID, path.stat().st_size
    if not (syntax.is_encapsulated or syntax.is_deflated):
        require_stored(path, needed, min(size - pixels.value_tell, pixels.length))
    elif count > size:
        raise truncated(path, needed)
    common = _fields([header])
    for groups in header.get("SharedFunctionalGroupsSequence") or ():
        common |= _grouped(groups)
    own = header.get("PerFrameFunctionalGroupsSequence")
    for index in range(count):
        fields = common | _grouped(own[index]) if own else common
        yield Frame(path, index, shape, f"{letter}{max(header.BitsAllocated // 8, 1)}", fields)


def _grouped(groups: Any) -> dict[str, Any]:
    return _fields([one.value[0] for one in groups if one.VR == "SQ" and one.value])


def _fields(datasets: list[Any]) -> dict[str, Any]:
    found = {}
    for dataset in datasets:
        present = set(map(int, dataset.keys()))
        for name, tags in _TAGS.items():
            for element in (dataset[tag] for tag in tags if tag in present):
                if not element.is_empty:
                    plain = float if element.VR in ("DS", "IS", "FD", "UL") else str
                    many = element.VM > 1
                    found[name] = tuple(map(plain, element.value)) if many else plain(element.value)
                    break
    return found
