split:
  type: fieldsift.datasets.JSONDataset
  filepath: ${globals:output}/05_model_input/split.json
  holds: fieldsift.archive.Split
  metadata: {kedro-viz: {layer: model_input}}

statistics:
  type: fieldsift.datasets.NetCDFDataset
  filepath: ${globals:output}/05_model_input/statistics.nc
  holds: fieldsift.archive.Statistics
  metadata: {kedro-viz: {layer: model_input}}

run_options:
  type: MemoryDataset
  metadata: {kedro-viz: {layer: model_input}}

standardization_page:
  type: fieldsift.datasets.PageDataset
  filepath: ${globals:output}/08_reporting/standardization.html
  metadata: {kedro-viz: {layer: reporting}}
