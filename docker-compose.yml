services:
  locallogit:
    build: .
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      LOCALLOGIT_API_KEY: ${LOCALLOGIT_API_KEY:?set it to a long random secret}
      LOCALLOGIT_PREDICT_KEY: ${LOCALLOGIT_PREDICT_KEY:-}
    volumes:
      - data:/data
    cap_drop: [ALL]
    stop_grace_period: 35s
    restart: unless-stopped

volumes:
  data:
