# Each pipeline has a catalog file of its own. Any parameter can be named here as a global.

scratch:
  type: fieldsift.datasets.ScratchDataset
  path: ${globals:output}/.fieldsift/scratch
  metadata: {kedro-viz: {layer: raw}}

# Nodes never mutate their inputs, so nothing in memory needs to be copied.
"{default}":
  type: MemoryDataset
  copy_mode: assign
