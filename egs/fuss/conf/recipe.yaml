base: ../../TEMPLATE/conf/recipe.yaml
tasks: [separation]
