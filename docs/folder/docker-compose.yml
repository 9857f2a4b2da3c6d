# Serves each file in ./models under its name, with no database. Put the two keys in .env.
# The files must be readable by the image's user, 10001.
services:
  locallogit:
    build: ../..
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      LOCALLOGIT_MODELS: /models
      LOCALLOGIT_API_KEY: ${LOCALLOGIT_API_KEY:?set it to a long random secret}
      LOCALLOGIT_PREDICT_KEY: ${LOCALLOGIT_PREDICT_KEY:?set it to another long random secret}
    volumes:
      - ./models:/models:ro
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 35s
    restart: unless-stopped
