"""Small files of every format, written with the format's own library where it has a writer."""

import struct
from xml.etree import ElementTree

import nibabel as nib
import numpy as np
import pytest
import tifffile

from napari_demix.io.readers import lazy


class Make:
    """Each method writes (C, Y, X) uint16 values unless it says otherwise."""

    @staticmethod
    def czi(path, values, scenes=("only",)):
        with pytest.importorskip("pylibCZIrw.czi").create_czi(str(path)) as file:
            for scene in range(len(scenes)):
                for channel, plane in enumerate(values + np.uint16(scene)):
                    where = 1000 * scene, -7
                    file.write(plane[..., None], where, {"C": channel}, scene=scene)
            names = {channel: f"<dye> {channel}" for channel in range(len(values))}
            file.write_metadata(channel_names=names, scale_x=2.5e-7, scale_y=5e-7)

    @staticmethod
    def lif(path, values, claimed=None):
        """An emission sweep from 500 nm in steps of 10."""
        root = ElementTree.Element("LMSDataContainerHeader", Version="2")
        project = ElementTree.SubElement(root, "Element", Name="project")
        children = ElementTree.SubElement(project, "Children")
        element = ElementTree.SubElement(children, "Element", Name="../<b>")
        description = element
        for tag in ("Data", "Image", "ImageDescription"):
            description = ElementTree.SubElement(description, tag)
        channel = dict.fromkeys(["DataType", "ChannelTag", "Min", "Max", "BytesInc", "BitInc"], "0")
        channel |= dict.fromkeys(["NameOfMeasuredQuantity", "Unit", "LUTName", "IsLUTInverted"], "")
        channels = ElementTree.SubElement(description, "Channels")
        ElementTree.SubElement(channels, "ChannelDescription", channel, Resolution="16")
        dimensions = ElementTree.SubElement(description, "Dimensions")
        for kind, size, stride in zip(
            (5, 2, 1), claimed or values.shape, values.strides, strict=True
        ):
            fields = {"DimID": kind, "NumberOfElements": size, "BytesInc": stride, "BitInc": 0}
            fields |= {"Origin": 5e-7, "Length": 1e-8 * (size - 1), "Unit": "m"}
            texts = {key: str(value) for key, value in fields.items()}
            ElementTree.SubElement(dimensions, "DimensionDescription", texts)
        ElementTree.SubElement(element, "Memory", Size=str(values.nbytes), MemoryBlockID="M")
        xml = ElementTree.tostring(root, "unicode").encode("utf-16-le")
        header = struct.pack("<IIBI", 0x70, len(xml) + 5, 0x2A, len(xml) // 2) + xml
        block = struct.pack("<IIBQBI", 0x70, 16, 0x2A, values.nbytes, 0x2A, 1) + b"M\0"
        path.write_bytes(header + block + values.tobytes())

    @staticmethod
    def zarr(path, values, version=3, group=None):
        """Two levels, with 250 nm pixels."""
        import zarr

        node = zarr.open_group(path, mode="a", zarr_format=version, path=group)
        datasets = []
        for level in range(2):
            part = values[:, :: 2**level, :: 2**level]
            node.create_array(f"s{level}", data=part, chunks=(1, 16, 16))
            scale = [{"type": "scale", "scale": [1, 250 * 2**level, 250 * 2**level]}]
            datasets.append({"path": f"s{level}", "coordinateTransformations": scale})
        axes = [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"]
        axes.insert(0, {"name": "stain", "type": "channel"})
        ome = {"multiscales": [{"axes": axes, "datasets": datasets}]}
        ome["omero"] = {"channels": [{"label": f"<dye> {k}"} for k in range(len(values))]}
        node.attrs.update({"ome": ome | {"version": "0.5"}} if version == 3 else ome)

    @staticmethod
    def dicom(path, pixels, **fields):
        """One file of one plane, or of (frames, Y, X)."""
        from pydicom import Dataset, uid

        file = Dataset()
        file.set_pixel_data(pixels, "MONOCHROME2", 16)
        usual = {"SOPClassUID": uid.MRImageStorage, "SeriesInstanceUID": "1.2", "SeriesNumber": 3}
        usual |= {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "PixelSpacing": [2, 0.5]}
        file.update(usual | {"ImagePositionPatient": [0, 0, 0]} | fields)
        path.parent.mkdir(exist_ok=True)
        file.save_as(path, enforce_file_format=True)

    @classmethod
    def any(cls, path, values):
        """By the file's name."""
        kind = path.suffix[1:]
        if kind in ("czi", "lif", "zarr"):
            getattr(cls, kind)(path, values)
        elif kind == "dcm":
            cls.dicom(path, values)
        elif path.name == "pages.tif":
            for page in values:
                tifffile.imwrite(path, page, append=True, metadata=None)
        elif kind == "tif":
            options = {"compression": "zlib", "tile": (16, 16)} if "tiled" in path.name else {}
            options |= {"imagej": "imagej" in path.name, "photometric": "minisblack"}
            tifffile.imwrite(path, values, **options)
        else:
            writers = {"img": nib.AnalyzeImage, "mgh": nib.MGHImage, "mgz": nib.MGHImage}
            writers.get(kind, nib.Nifti1Image)(values.astype(np.int16), np.eye(4)).to_filename(path)
        return path


@pytest.fixture
def make():
    return Make


@pytest.fixture
def values(rng):
    return rng.integers(4096, size=(6, 40, 36), dtype=np.uint16)


@pytest.fixture
def all_large(monkeypatch):
    """Every file counts as large, and has many chunks."""
    monkeypatch.setattr(lazy, "LARGE", 0)
    monkeypatch.setattr(lazy, "_CHUNK_BYTES", 1000)
