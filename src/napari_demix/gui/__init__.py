"""The napari plugin: reader, samples and two docks. It holds no mathematics of its own."""
