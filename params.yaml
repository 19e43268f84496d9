# Name any number of models of each kind; write `detectors: {}` or `classifiers: {}` for none.
# Each has the sections `data` and `model`. pestflow's docs/settings.md lists every setting.

seed: 0

detectors: # find and count insects
  aphids:
    data:
      # Folders, archives, s3://, https:// or kaggle://. `sample` is generated.
      sources: [sample]
    model:
      preset: fast # fast, paper-rv or paper-pv

classifiers: # name the disease of a leaf
  pepper:
    data:
      # The same kinds of source, with a folder for each class.
      sources: [sample]
    model:
      preset: fast # fast or paper

# Scheduled runs and `pestflow run --publish` put a model here unless it is worse than the one there.
publish:
  to: published # a folder, or s3://BUCKET/PREFIX
