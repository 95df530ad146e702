subset:
  type: fieldsift.datasets.JSONDataset
  filepath: ${globals:output}/05_model_input/subset.json
  metadata: {kedro-viz: {layer: decision}}

training_task:
  type: MemoryDataset
  copy_mode: assign
  metadata: {kedro-viz: {layer: model_input}}

transfer_model:
  type: fieldsift.datasets.CheckpointDataset
  filepath: ${globals:output}/06_models/transfer.pt
  metadata: {kedro-viz: {layer: models}}

rival_model:
  type: fieldsift.datasets.CheckpointDataset
  filepath: ${globals:output}/06_models/transfer_rival.pt
  metadata: {kedro-viz: {layer: models}}

transfer_evaluation:
  type: fieldsift.datasets.NetCDFDataset
  filepath: ${globals:output}/07_model_output/transfer_evaluation.nc
  metadata: {kedro-viz: {layer: models}}

rank_stability:
  type: fieldsift.datasets.JSONDataset
  filepath: ${globals:output}/07_model_output/rank_stability.json
  metadata: {kedro-viz: {layer: model_output}}

early_ranking:
  type: fieldsift.datasets.JSONDataset
  filepath: ${globals:output}/07_model_output/early_ranking.json
  metadata: {kedro-viz: {layer: model_output}}

converged_ranking:
  type: fieldsift.datasets.JSONDataset
  filepath: ${globals:output}/07_model_output/converged_ranking.json
  metadata: {kedro-viz: {layer: model_output}}

extreme_subsets:
  type: fieldsift.datasets.NetCDFDataset
  filepath: ${globals:output}/07_model_output/extreme_subsets.nc
  metadata: {kedro-viz: {layer: model_output}}

architecture_comparison:
  type: fieldsift.datasets.JSONDataset
  filepath: ${globals:output}/07_model_output/architecture_comparison.json
  metadata: {kedro-viz: {layer: model_output}}

scaling_comparison:
  type: fieldsift.datasets.JSONDataset
  filepath: ${globals:output}/07_model_output/scaling_comparison.json
  metadata: {kedro-viz: {layer: model_output}}

training_page:
  type: fieldsift.datasets.PageDataset
  filepath: ${globals:output}/08_reporting/training.html
  metadata: {kedro-viz: {layer: reporting}}
