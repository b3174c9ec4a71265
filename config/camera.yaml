# Camera embeddings with the pose at which each was taken: "where did I see this?"
/**:
  ros__parameters:
    sampling:
      trigger: view   # One sample for each embedding.
      timeout: 3.0    # Raise this if the model takes longer over an image.
    markers: {channel: place}
    channels:
      view:
        # Give each embedding the stamp of its image, so that it meets the pose of that moment.
        topic: camera/embedding
        type: sdrn_memory/msg/Feature
      place:
        topic: odom
        weight: 0.0   # Categories are kinds of view. Raise this to tell like places apart.
