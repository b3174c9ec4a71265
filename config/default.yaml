# Copy this file, list your robot's topics, and pass it as params_file:=...
# docs/settings.md has every setting. The commented values are examples.

# /** matches the node under any name and namespace.
/**:
  ros__parameters:
    model: robust                 # robust | sdrn | quadratic
    # vigilance: 0.95             # higher makes more and smaller categories
    # learning: false             # recognise only

    # storage:
    #   directory: /data/memory   # default: ~/.ros/sdrn_memory/<namespace>/<node name>

    # One entry for each modality. Only `topic` or `tf` is needed; the type is discovered.
    channels:
      features:
        topic: features
        type: sdrn_memory/msg/Feature
      # pose: {tf: [map, base_link]}
      # scan: {topic: scan}
      # camera: {topic: camera/image_raw/compressed}
      # imu:
      #   topic: imu
      #   weight: 0               # its say in the categories; 0 only remembers it
