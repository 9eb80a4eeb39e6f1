# The counters of catalogue.h that can be accumulated, in the layout of the sdk's file.
rocprofiler-sdk:
  counters:
  - name: SQ_INST_LEVEL_VMEM
    description: The stand-in makes this up.
    definitions:
    - architectures:
      - gfx90a
      - gfx942
      block: SQ
      event: 67
  - name: SQ_LEVEL_WAVES
    description: The stand-in makes this up.
    definitions:
    - architectures:
      - gfx90a
      - gfx942
      block: SQ
      event: 5
