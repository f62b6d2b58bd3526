version: 2.1

jobs:
  test:
    docker:
      - image: python:3.11-bookworm
    steps:
      - checkout
      - run:
          name: ruff, mypy, the import layers and make test
          command: .ci/run
          no_output_timeout: 20m

  image:
    machine:
      image: ubuntu-2404:current
    steps:
      - checkout
      - run:
          name: Build the image
          command: docker build --tag bidsclf .
          no_output_timeout: 20m
      - run:
          name: Run the demo in it, with a read-only root, no home and no network
          command: |
            mkdir demo
            docker run --rm --read-only --network none --user "$(id -u):$(id -g)" \
              --volume "$PWD/demo:/demo" --entrypoint bidsclf-demo bidsclf /demo
      - store_artifacts:
          path: demo/out/group/main
          destination: demo

workflows:
  check:
    jobs:
      - test
      - image:
          requires:
            - test
