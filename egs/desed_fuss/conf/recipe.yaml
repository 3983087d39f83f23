base: ../../TEMPLATE/conf/recipe.yaml
tasks: [detection, separation]
desed_synthetic: 2020  # the release of the paper, and the only one with stems
desed_soundbank: true
