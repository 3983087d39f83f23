base: ../../TEMPLATE/conf/recipe.yaml
tasks: [detection]
desed_synthetic: 2021
