"""What OME-TIFF and OME-Zarr share: five axes, of which Y and X come last."""

from dataclasses import replace

from napari_demix.io.image import Image, arranged, other_axes


def with_ome_axes(image: Image) -> Image:
    """Y and X last. Other axes take the free ones of Z and T, or else become Q."""
    axes = list(image.axes)
    free = [letter for letter in "ZT" if letter not in axes]
    for axis in other_axes(image, "TCZYX"):
        axes[axis] = free.pop(0) if free else "Q"
    # What has become T holds no frame times.
    image = replace(image, axes="".join(axes), times=image.times if "T" in image.axes else None)
    return arranged(image, [*other_axes(image, "YX"), "Y", "X"])
