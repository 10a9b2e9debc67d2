# The server, as an image. From the repository's root:
#   ./dev wheel && docker build -f deploy/Dockerfile -t limber .
FROM python:3.13-slim
RUN --mount=source=dist,target=/dist pip install --no-cache-dir /dist/limber_vm-*_"$(uname -m)".whl
USER 1000
ENV LIMBER_CACHE=/tmp/limber
EXPOSE 8080 9000
ENTRYPOINT ["limber", "serve"]
CMD ["/mnt/models", "--host=0.0.0.0", "--http-port=8080", "--grpc-port=9000"]
