- id: touba-check
  name: touba check
  description: Checks every Touba program and project under the folders in `args`.
  language: python
  entry: touba check
  args: [.]
  # A change to a module or a manifest, or its removal, can break a file that the commit does not touch.
  pass_filenames: false
  always_run: true

- id: touba-fmt
  name: touba fmt
  description: Formats the Touba files of the commit.
  language: python
  entry: touba fmt
  files: \.tb$

- id: touba-verify
  name: touba verify
  description: Proves the rules of each Touba project under the folders in `args`.
  language: python
  entry: touba verify
  args: [.]
  # A verdict also depends on the rules, the manifest, the project file and files that the commit removes.
  pass_filenames: false
  always_run: true
