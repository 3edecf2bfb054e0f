FROM python:3.14-slim-trixie AS build
COPY . /source
RUN python -m venv /opt/vernacorpus \
    && /opt/vernacorpus/bin/pip install --no-cache-dir -c /source/requirements.lock '/source[tokenizers,cluster,s3,postgres]'

FROM python:3.14-slim-trixie
RUN apt-get update && apt-get install -y --no-install-recommends chromium \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 vernacorpus \
    && install -d -o vernacorpus /data /home/vernacorpus/.cache
COPY --from=build /opt/vernacorpus /opt/vernacorpus
ENV PATH=/opt/vernacorpus/bin:$PATH
USER 1000
WORKDIR /data
CMD ["vernacorpus", "--help"]
