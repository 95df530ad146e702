selection:
  type: fieldsift.datasets.JSONDataset
  filepath: ${globals:output}/08_reporting/selection.json
  metadata: {kedro-viz: {layer: decision}}

selection_assessment:
  type: fieldsift.datasets.NetCDFDataset
  filepath: ${globals:output}/07_model_output/selection_assessment.nc
  metadata: {kedro-viz: {layer: model_output}}

selection_page:
  type: fieldsift.datasets.PageDataset
  filepath: ${globals:output}/08_reporting/selection.html
  metadata: {kedro-viz: {layer: reporting}}
