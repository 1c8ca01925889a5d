site_name: radjax
strict: true
use_directory_urls: false  # Links then work without a web server.
validation:
  omitted_files: warn
  anchors: warn
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - index.md
  - glossary.md
  - Tutorials: [tutorials/capture.md, tutorials/band.md, tutorials/model.md]
  - Classifying: [formats.md, detection.md, outputs.md, survey.md, parameters.md, emitters.md, models.md, enroll.md]
  - Training: [training.md, data.md, experiments.md, scenes.md, sweeps.md, scale.md, python.md, extending.md]
  - Papers and measurements: [paper.md, images.md, radioml.md, results.md, performance.md]
  - Reference: [reference/python.md, reference/commands.md]
