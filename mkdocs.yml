site_name: qgcore
site_description: Quantum machine learning on graphs, on any backend
site_dir: build/site
exclude_docs: "*.py*"
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # The theme's fonts would come from another host.
  icon:
    logo: material/graph-outline
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra_css: [site.css]

# Pages must also read well on a git host, so nothing here adds syntax of its own to them.
markdown_extensions:
  - pymdownx.betterem: {smart_enable: all}  # Or "2**n and 2**k" would turn bold.
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true
      toc_depth: 3
      # The anchors that a git host gives to headings.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

watch: [qgcore, plugins]
plugins:
  - search:
      separator: '[\s\-_.,:=()]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [., plugins]
          options:
            # The source is read and never imported. Lazy names are found in the .pyi stubs.
            allow_inspection: false
            # One entry under "Args:" may explain several arguments, as in "target, task:".
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            docstring_section_style: list
            extensions: [docs/fence_examples.py]
            filters: ["!^_"]
            heading_level: 3
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true
            signature_crossrefs: true

nav:
  - Start:
      - index.md
      - Tutorials:
          - tutorials/study.md
          - tutorials/counts.md
          - tutorials/plugin.md
      - Background:
          - papers.md
          - architecture.md
  - Graphs:
      - training.md
      - studies.md
      - data.md
      - molecules.md
      - notebooks.md
      - own-circuits.md
      - qfe.md
      - structure.md
  - Hamiltonians:
      - hamiltonians.md
      - counts.md
      - models.md
      - laboratory.md
      - spins.md
      - dynamics.md
      - hiding.md
  - Circuits and backends:
      - circuits.md
      - wide.md
      - converting.md
      - backends.md
      - compare.md
      - plugins.md
  - Hardware:
      - ibm.md
      - device-training.md
      - characterize.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/simulator.md
      - benchmarks/sdks.md
      - benchmarks/training.md
      - benchmarks/studies.md
      - benchmarks/structure.md
      - benchmarks/hamiltonians.md
      - benchmarks/hardware.md
      - benchmarks/features.md
      - benchmarks/limits.md
  - Reference:
      - api.md
      - formats.md
      - Python API:
          - reference/learning.md
          - reference/studies.md
          - reference/data.md
          - reference/layers.md
          - reference/hamiltonians.md
          - reference/circuits.md
          - reference/converting.md
          - reference/backends.md
          - reference/hardware.md
          - reference/plugins.md
          - reference/results.md
