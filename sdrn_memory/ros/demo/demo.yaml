# The README's config, as it stands.
/**:
  ros__parameters:
    channels:
      pose: {tf: [map, base_link]}
      scan: {topic: scan}
