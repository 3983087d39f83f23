base: ../../TEMPLATE/conf/recipe.yaml
tasks: [detection]
desed_synthetic: 2021
desed_soundbank: true
