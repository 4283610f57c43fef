"""From a list of products to a folder of assets, for `mvrag generate --prompts` and the asset generated_assets."""
