coarse_archive:
  type: fieldsift.datasets.ArchiveDataset
  source: ${globals:super_resolution.coarse}
  options: ${globals:super_resolution.coarse_read}
  metadata: {kedro-viz: {layer: raw}}

pairs:
  type: MemoryDataset
  copy_mode: assign
  metadata: {kedro-viz: {layer: model_input}}

upscaler:
  type: fieldsift.datasets.CheckpointDataset
  filepath: ${globals:output}/06_models/upscaler.pt
  metadata: {kedro-viz: {layer: models}}

upscaling_league:
  type: fieldsift.datasets.JSONDataset
  filepath: ${globals:output}/07_model_output/super_resolution_scores.json
  metadata: {kedro-viz: {layer: model_output}}

upscaling_exhibits:
  type: fieldsift.datasets.NetCDFDataset
  filepath: ${globals:output}/07_model_output/super_resolution_exhibits.nc
  metadata: {kedro-viz: {layer: model_output}}

super_resolution_page:
  type: fieldsift.datasets.PageDataset
  filepath: ${globals:output}/08_reporting/super-resolution.html
  metadata: {kedro-viz: {layer: reporting}}
