codec_scores:
  type: fieldsift.datasets.JSONDataset
  filepath: ${globals:output}/08_reporting/compression_codecs.json
  metadata: {kedro-viz: {layer: model_output}}

model_scores:
  type: fieldsift.datasets.JSONDataset
  filepath: ${globals:output}/08_reporting/compression_models.json
  metadata: {kedro-viz: {layer: model_output}}

codec_errors:
  type: fieldsift.datasets.NetCDFDataset
  filepath: ${globals:output}/07_model_output/codec_errors.nc
  metadata: {kedro-viz: {layer: model_output}}

model_errors:
  type: fieldsift.datasets.NetCDFDataset
  filepath: ${globals:output}/07_model_output/model_errors.nc
  metadata: {kedro-viz: {layer: model_output}}

compression_comparison_page:
  type: fieldsift.datasets.PageDataset
  filepath: ${globals:output}/08_reporting/compression-comparison.html
  metadata: {kedro-viz: {layer: reporting}}
