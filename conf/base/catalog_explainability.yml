# Saved, because the runner would put off making a dataset in memory until after the training.
relevance_question:
  type: fieldsift.datasets.JSONDataset
  filepath: ${globals:output}/05_model_input/relevance_question.json
  metadata: {kedro-viz: {layer: model_input}}

relevance_study:
  type: MemoryDataset
  copy_mode: assign
  metadata: {kedro-viz: {layer: model_output}}

relevance:
  type: fieldsift.datasets.NetCDFDataset
  filepath: ${globals:output}/07_model_output/relevance.nc
  metadata: {kedro-viz: {layer: model_output}}

mean_relevance:
  type: fieldsift.datasets.NetCDFDataset
  filepath: ${globals:output}/07_model_output/mean_relevance.nc
  metadata: {kedro-viz: {layer: model_output}}

field_to_field_relevance:
  type: fieldsift.datasets.NetCDFDataset
  filepath: ${globals:output}/07_model_output/field_to_field.nc
  metadata: {kedro-viz: {layer: model_output}}

explainability_page:
  type: fieldsift.datasets.PageDataset
  filepath: ${globals:output}/08_reporting/explainability.html
  metadata: {kedro-viz: {layer: reporting}}
