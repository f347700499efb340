name: napari-demix
display_name: napari-demix
categories: [Image Processing, IO, Dataset]
contributions:
  commands:
    - id: napari-demix.read
      title: Read a TIFF or NIfTI image
      python_name: napari_demix.gui.reader:get_reader
    - id: napari-demix.unmix
      title: Unmix
      python_name: napari_demix.gui.unmix.dock:UnmixDock
    - id: napari-demix.group_ica
      title: Group ICA
      python_name: napari_demix.gui.group.dock:GroupDock
    - id: napari-demix.two_stains
      title: Two bleeding stains
      python_name: napari_demix.gui.samples:two_stains
    - id: napari-demix.lambda_stack
      title: Lambda stack
      python_name: napari_demix.gui.samples:lambda_stack
    - id: napari-demix.dce_series
      title: DCE-MRI series
      python_name: napari_demix.gui.samples:dce_series
    - id: napari-demix.fmri_study
      title: fMRI study
      python_name: napari_demix.gui.samples:fmri_study
  readers:
    - command: napari-demix.read
      filename_patterns: ["*.nii", "*.nii.gz", "*.tif", "*.tiff", "*.lsm"]
      accepts_directories: false
  widgets:
    - command: napari-demix.unmix
      display_name: Unmix
    - command: napari-demix.group_ica
      display_name: Group ICA
  sample_data:
    - command: napari-demix.two_stains
      key: two_stains
      display_name: Two bleeding stains
    - command: napari-demix.lambda_stack
      key: lambda_stack
      display_name: Lambda stack (four dyes)
    - command: napari-demix.dce_series
      key: dce_series
      display_name: DCE-MRI series
    - command: napari-demix.fmri_study
      key: fmri_study
      display_name: fMRI study (20 scans, planted effect)
