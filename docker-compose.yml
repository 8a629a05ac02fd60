services:
  asktell:
    build: .
    init: true
    environment:
      ASKTELL_DATABASE: postgresql://asktell@postgres/asktell
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password and put POSTGRES_PASSWORD=... in .env}
    ports:
      - "127.0.0.1:8000:8000"
    volumes:
      - asktell:/data
    depends_on:
      postgres:
        condition: service_healthy
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: asktell
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=asktell"]
      interval: 5s
      retries: 24
    restart: unless-stopped

volumes:
  asktell:
  postgres:
