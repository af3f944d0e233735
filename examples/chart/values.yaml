image: busybox:1.37

# The Secret with the keys username and password.
existingSecret: ""

podAnnotations: {}

migrations:
  # As in many charts, the Job does not get the podAnnotations above.
  podAnnotations: {}

# These go into every pod, and into every container.
extraVolumes: []
extraVolumeMounts: []
