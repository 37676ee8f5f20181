site_name: neurosim
site_description: An object-oriented, agent-based neural simulator for cognitive modellers

theme:
  name: readthedocs
  highlightjs: false # it would be fetched from the network; Pygments colours the code instead

extra_css: [tables.css]

nav:
  - Home: index.md
  - Learning:
      - Tutorial: tutorial.md
      - Concepts: concepts.md
      - Your own parts: extending.md
      - Your own stimuli: data.md
      - Coming from Lens: lens.md
  - Working:
      - Monitors: monitors.md
      - Plots: plots.md
      - The debugger: debugger.md
      - Experiments: experiments.md
      - Studies, sweeps and clusters: studies.md
      - Saving: saving.md
  - Models:
      - Rodd 2004: rodd2004.md
      - Mayberry 1994: mayberry.md
      - Gallery: gallery.md
  - Reference:
      - API: api.md
      - Performance: performance.md
      - Architecture: architecture.md

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - toc:
      toc_depth: 3
  - pymdownx.superfences
  - pymdownx.highlight:
      noclasses: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options:
              ignore_init_summary: true
              warn_missing_types: false
            docstring_section_style: list
            filters:
              - "!^_"
              - "^__getitem__$"
              # Class constants: inspection would show the docstrings of their types.
              - "!^(absent|biased|default_ticks|sees_onset|outlasts_event|keeps_all|participants|targets)$"
              # What the packages call on one another, which is no part of the public interface.
              - "!^(downstream|into|ordered|parts|quantities|indices|is_[a-z]+|check|draw_[a-z]+)$"
              - "!^(keys|patterns|name|coder|asks_for|emit|spread|inherit|status)$"
            force_inspection: true # attrs writes the constructors, so they are not in the source
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
