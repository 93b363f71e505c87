site_name: tlkit
site_description: Move a model to a new domain, and compare transfer-learning methods fairly.

# The site loads nothing from the network: Pygments colours the code when it is built.
theme:
  name: readthedocs
  highlightjs: false

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search

validation:
  omitted_files: warn
  anchors: warn

nav:
  - index.md
  - Walk-throughs:
      - diagnose.md
      - values.md
      - emg-recalibration.md
      - plugins.md
  - Using tlkit:
      - choosing.md
      - own-data.md
      - estimators.md
      - scikit-learn.md
      - export.md
  - Comparing:
      - comparing.md
      - statistics.md
      - scorers.md
      - datasets.md
      - extending-studies.md
      - clusters.md
  - Methods:
      - auto.md
      - em.md
      - rtl.md
      - classic.md
  - Results:
      - benchmark.md
      - results.md
  - Reference:
      - cli.md
      - api.md
      - building-blocks.md
      - stored-files.md
      - architecture.md
