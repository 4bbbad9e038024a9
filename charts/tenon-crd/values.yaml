# On every CustomResourceDefinition.
additionalAnnotations: {}
