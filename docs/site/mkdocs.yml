site_name: lgm
docs_dir: ..
site_dir: ../../build/site
exclude_docs: /site/
use_directory_urls: false
strict: true
validation: {anchors: warn, omitted_files: warn}
theme: {name: mkdocs, highlightjs: false}
hooks: [options.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../../src/python]
          options:
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - README.md
  - Tutorial: tutorial.md
  - Guides:
      - guides/installing.md
      - guides/data.md
      - guides/likelihoods.md
      - guides/formulas.md
      - guides/space-time.md
      - guides/gp.md
      - guides/topic-models.md
      - guides/tests.md
      - guides/effects.md
      - guides/choosing.md
      - guides/certificates.md
      - guides/cluster.md
      - guides/python.md
      - guides/r.md
      - guides/library.md
      - guides/privacy.md
  - Reference:
      - reference/commands.md
      - reference/outputs.md
      - reference/python.md
      - reference/run-file.md
      - reference/limits.md
      - reference/glossary.md
  - Methods:
      - methods/objectives.md
      - methods/glm.md
      - methods/space-time.md
      - methods/gp.md
      - methods/topics.md
      - methods/bounds.md
  - benchmarks.md
  - architecture.md
