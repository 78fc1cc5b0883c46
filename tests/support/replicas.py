"""Several services on one PostgreSQL store, behind a balancer that picks one at random for each request."""

import random

from tests.support.paging import Proxy


class Replicas(Proxy):
    def __init__(self, postgres, home, wire, policy, config=None):
        self.postgres, self.dice = postgres, random.Random(0)
        self.chosen = None  # the number of the replica that gets every request, if any
        super().__init__(home, wire, policy, config)

    def start(self):
        self.store_url = self.postgres.store_for(self.home)
        self.services = [self.new_service() for _ in range(3)]
        self.service = self.services[0]

    def close(self):
        for service in self.services:
            service.close()

    def send(self, *request):
        self.service = self.dice.choice(self.services) if self.chosen is None else self.services[self.chosen]
        return super().send(*request)

    def copy_store(self, source, target):
        self.postgres.store_for(target, like=source)
        return target

    def another(self, home):
        return Replicas(self.postgres, home, self.wire, self.policy)
