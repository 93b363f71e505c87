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
      - new-site.md
      - calibration-transfer.md
      - emg-recalibration.md
      - new-method.md
  - Using tlkit:
      - own-data.md
      - own-model.md
      - diagnose.md
      - scikit-learn.md
      - stored-files.md
      - comparing.md
      - statistics.md
      - plugins.md
  - Methods:
      - auto.md
      - values.md
      - em.md
      - rtl.md
      - classic.md
  - Results:
      - benchmark.md
      - field-results.md
      - results.md
  - Reference:
      - cli.md
      - api.md
      - architecture.md
