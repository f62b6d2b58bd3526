site_name: bidsclf
site_description: From raw scans to a cross-validated dementia classifier
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
extra_css:
  - tables.css
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Recipes:
      - recipes/adni.md
      - recipes/fmriprep.md
      - recipes/other-tools.md
      - recipes/atlases.md
      - recipes/predict.md
      - recipes/slurm.md
      - recipes/containers.md
  - Reference:
      - reference/options.md
      - reference/settings.md
      - reference/inputs.md
      - reference/tables.md
      - reference/participant-outputs.md
      - reference/group-outputs.md
      - reference/voxel-outputs.md
      - reference/models.md
      - reference/faults.md
      - reference/python.md
  - Methods:
      - methods/anatomy.md
      - methods/pet.md
      - methods/cohort.md
      - methods/multikernel.md
      - methods/validation.md
      - methods/voxelwise.md
  - Validation and benchmarks:
      - benchmarks/anatomy.md
      - benchmarks/pet.md
      - benchmarks/tables.md
      - benchmarks/multikernel.md
      - benchmarks/voxelwise.md
      - benchmarks/predict.md
  - Contributing:
      - architecture.md
