archive:
  type: fieldsift.datasets.ArchiveDataset
  source: ${globals:input}
  options: ${globals:read}
  variables: ${globals:variables}
  metadata: {kedro-viz: {layer: raw}}

archive_summary:
  type: MemoryDataset
  copy_mode: assign
  metadata: {kedro-viz: {layer: primary}}

description:
  type: fieldsift.datasets.JSONDataset
  filepath: ${globals:output}/02_intermediate/description.json
  metadata: {kedro-viz: {layer: primary}}

quality:
  type: fieldsift.datasets.JSONDataset
  filepath: ${globals:output}/02_intermediate/quality.json
  metadata: {kedro-viz: {layer: primary}}

ingestion_page:
  type: fieldsift.datasets.PageDataset
  filepath: ${globals:output}/08_reporting/ingestion.html
  metadata: {kedro-viz: {layer: reporting}}
