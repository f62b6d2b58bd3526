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
      - recipes/slurm.md
      - recipes/containers.md
  - Reference:
      - reference/options.md
      - reference/settings.md
      - reference/faults.md
      - reference/python.md
  - Contributing:
      - architecture.md
