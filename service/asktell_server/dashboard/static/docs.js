const domNode = document.getElementById("docs");
SwaggerUIBundle({ domNode, url: domNode.dataset.document, validatorUrl: null });
