"""``demix unmix``"""

import argparse
from pathlib import Path
from typing import Any

from napari_demix.cli.reporting import reporting


def add_commands(commands: Any) -> None:
    unmix = commands.add_parser("unmix", help="unmix a multichannel image or a dynamic series")
    unmix.set_defaults(run=_unmix)
    add = unmix.add_argument
    add("file", type=Path, metavar="FILE", help="a TIFF or NIfTI image")
    add("--sources", type=int, metavar="N", help="how many (default: as the data show)")
    add("--channel-axis", metavar="AXIS", help="a letter or an index (default: C, or else T)")
    add("--scene", help="the name or index of a scene")
    add("--mask", type=Path, metavar="FILE", help="fit only where this image is positive")
    add("--known", type=Path, metavar="PATH", help="a table of spectra, or a folder of controls")
    add("--autofluorescence", type=Path, metavar="FILE", help="an unstained control")
    add("--offset", type=float, metavar="COUNTS", help="the camera's offset (default: fitted)")
    add("--linear", action="store_true", help="allow negative values: the plain linear inverse")
    add("--method", default="robust", help="robust (default), direct, indirect, fastica, nica, nmf")
    add = unmix.add_argument_group("dynamic series").add_argument
    add("--baseline", type=int, metavar="N", help="pre-contrast frames (default: found)")
    add("--frame-time", type=float, dest="times", metavar="S", help="seconds between frames")
    add("--t1", type=_number_or_path, metavar="MS", help="the tissue's T1, or a map of it")
    add("--tr", type=float, metavar="MS", help="the repetition time")
    add("--flip-angle", type=float, metavar="DEGREES")
    add("--arterial-input", type=Path, metavar="FILE", help="a table of s and mM, or a blood mask")
    unmix.add_argument("--out", type=Path, required=True, metavar="DIR", help="for results")


def _number_or_path(text: str) -> float | Path:
    try:
        return float(text)
    except ValueError:
        return Path(text)


def _unmix(options: argparse.Namespace) -> None:
    from napari_demix import Dynamic, read_image, unmix
    from napari_demix.api.images.export import export_fit, fit_files
    from napari_demix.io.output import refuse_existing

    names = ("baseline", "times", "t1", "tr", "flip_angle", "arterial_input")
    series = {name: value for name in names if (value := getattr(options, name)) is not None}
    with reporting() as progress:
        image = read_image(options.file, options.scene)
        refuse_existing(options.out, fit_files(image))
        fit = unmix(
            image,
            options.sources,
            channel_axis=options.channel_axis,
            mask=options.mask,
            method=options.method,
            known=options.known,
            autofluorescence=options.autofluorescence,
            offset=options.offset,
            dynamic=Dynamic(**series) if series else None,
            nonnegative=not options.linear,
            progress=progress,
        )
        paths = export_fit(fit, options.out, progress)
    print(f"Sources: {', '.join(fit.names)}")
    if fit.dynamic:
        print(f"Baseline frames: {fit.dynamic.baseline}")
    else:
        print(f"Offset: {', '.join(f'{value:.4g}' for value in fit.offset)}")
    print(*(f"Wrote {path}" for path in paths), sep="\n")
